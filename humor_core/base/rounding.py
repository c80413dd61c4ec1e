"""Numbers as text, rounded half up as a reader would round them."""

from decimal import ROUND_HALF_UP, Decimal, localcontext


def fixed(value: float, digits: int = 3, *, signed: bool = False) -> str:
    """The value with so many decimals. Python's own format would make 0.12 of 0.125, and 0.14 of 0.145."""
    with localcontext(rounding=ROUND_HALF_UP):
        return f"{_decimal(value):{'+' if signed else ''}z.{digits}f}"


def significant(value: float, digits: int) -> str:
    """The value with so many significant digits, and without trailing zeros."""
    with localcontext(rounding=ROUND_HALF_UP, prec=digits):
        return f"{float(+_decimal(value)):.{digits}g}"


def percent(share: float, digits: int = 0) -> str:
    return f"{fixed(100 * share, digits)}%"


def _decimal(value: float) -> Decimal:
    """The value without the noise in its last bits, which would tip a half either way."""
    return Decimal(f"{value:.13g}")
