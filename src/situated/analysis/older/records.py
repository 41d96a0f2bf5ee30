"""What earlier releases stored, or left unchecked, that this one would not."""

from collections.abc import Iterator

from situated.analysis.summary import Summary
from situated.evidence.reader import Evidence

_UNCHECKED = "The last checks could not be made"


def check_secrets(evidence: Evidence, summary: Summary) -> Iterator[str]:
    """Warn if the folder holds a secret of the study."""
    if evidence.privacy and evidence.privacy.secrets:
        yield (
            "Its folder holds a secret of the study, which new pages and exports leave out. Run it again before you "
            "send the folder, and change the secret if you have sent it."
        )


def check_closing(evidence: Evidence, summary: Summary) -> Iterator[str]:
    """Warn if the run was judged although its last checks could not be made."""
    if any(warning.startswith(_UNCHECKED) for warning in evidence.warnings):
        yield (
            "It was judged without its last checks, which find memory that episodes share and randomness that is "
            "not seeded. Run it again."
        )
