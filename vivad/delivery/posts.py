"""Issues, pull requests and what people wrote on them, as GitHub gives them."""

from typing import TypeVar

from msgspec import Struct

from vivad.delivery.gh import GitHub, Outage
from vivad.model.errors import VivaError

PAGES = 5  # of 100, from each list


class User(Struct):
    login: str


class Post(Struct, kw_only=True):
    id: int = 0
    body: str | None = None
    user: User | None = None
    author_association: str = "NONE"

    @property
    def about(self) -> str:
        return ""

    @property
    def signed(self) -> str:
        login = self.user.login if self.user else "ghost"
        return f"--- {login} ({self.author_association}){self.about}:\n{self.body or ''}"


class ListedIssue(Post, kw_only=True):
    number: int
    title: str
    state: str = "open"
    comments: int = 0
    repository_url: str | None = None
    pull_request: object = None


class LineComment(Post, kw_only=True):
    path: str = ""
    line: int | None = None
    original_line: int | None = None
    pull_request_review_id: int | None = None

    @property
    def about(self) -> str:
        line = self.line or self.original_line
        return f" on {self.path}:{line}" if line else f" on {self.path}"


class Review(Post, kw_only=True):
    state: str = "COMMENTED"

    @property
    def about(self) -> str:
        return f" reviewed, {self.state}"


class Side(Struct):
    ref: str
    sha: str


class PullState(Post, kw_only=True):
    number: int
    title: str
    state: str
    merged: bool = False
    head: Side
    base: Side


P = TypeVar("P", bound=Post)


async def posts_at(github: GitHub, path: str, shape: type[list[P]]) -> list[P]:
    return [post async for page in github.pages(path, shape, most=PAGES) for post in page]


async def discussion(github: GitHub, number: int) -> list[Post]:
    """Of a pull request. A review that is still a draft is for its author's eyes alone."""
    reviews = await posts_at(github, f"pulls/{number}/reviews", list[Review])
    drafts = {review.id for review in reviews if review.state == "PENDING"}
    on_lines = await posts_at(github, f"pulls/{number}/comments", list[LineComment])
    return [
        *(review for review in reviews if review.id not in drafts),
        *(comment for comment in on_lines if comment.pull_request_review_id not in drafts),
        *await posts_at(github, f"issues/{number}/comments", list[Post]),
    ]


class _Access(Struct):
    permission: str


async def is_by_collaborator(github: GitHub, post: Post) -> bool | None:
    """None if GitHub will not tell."""
    if post.author_association != "MEMBER" or post.user is None:
        return post.user is not None and post.author_association in ("OWNER", "COLLABORATOR")
    # That says only that they are in the organisation. GitHub tells more to those who can push there.
    try:
        access = await github.request("GET", f"collaborators/{post.user.login}/permission", _Access)
    except Outage:
        raise
    except VivaError:
        return None
    return access.permission in ("admin", "write")
