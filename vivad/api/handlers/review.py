"""The conclusion of a review."""

from vivad.api.call import Call
from vivad.api.command import handles
from vivad.followup.reviews import Reviews
from vivad.model.feedback import Review
from vivad.protocol.review import CHANGES, PASS, Findings
from vivad.system.component import component


@component
class ReviewHandlers:
    reviews: Reviews

    @handles(PASS)
    def pass_(self, call: Call, args: Findings) -> Review:
        return self.reviews.conclude(call.own, "pass", args.text)

    @handles(CHANGES)
    def changes(self, call: Call, args: Findings) -> Review:
        return self.reviews.conclude(call.own, "changes", args.text)
