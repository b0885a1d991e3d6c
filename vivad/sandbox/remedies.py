"""What the supervisor says of a sandbox that does not work, so that `retold` knows it. It has no marks of its own."""

from vivad.model.language import english

SENTENCES = (
    english("bubblewrap (bwrap) is not on the daemon's PATH"),
    english("Install bubblewrap: `sudo apt install bubblewrap`, or your system's package of that name."),
    english("Ubuntu 24.04 and later need an AppArmor profile for bubblewrap. Run: {command}"),
    english(
        "Allow unprivileged user namespaces: the sysctls user.max_user_namespaces and, where it exists, "
        "kernel.unprivileged_userns_clone must not be 0. A container must permit them too, and a new /proc."
    ),
)
