"""Numbers as they stand in a sentence."""


def thousands(count: int) -> str:
    return f"{count:,}"


def counted(count: int, noun: str) -> str:
    """Such as "1 text" and "1,200 texts"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def percent(share: float) -> str:
    return f"{share:.1%}".replace(".0%", "%")


def probability(value: float) -> str:
    """It never rounds to certainty."""
    shown = f"{value:.1%}" if value >= 0.001 else "<0.1%"
    return ">99.9%" if shown == "100.0%" else shown


def points(difference: float) -> str:
    """A difference between two shares, in percentage points."""
    return f"{100 * difference:+.1f}"
