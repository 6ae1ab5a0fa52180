"""Resource quantities, which the server respells: 0.5 comes back as 500m."""


def quantity(value: object) -> object:
    """The amount, to compare with another. What is no quantity stays as it is."""
    from decimal import Decimal

    from kubernetes.utils.quantity import parse_quantity

    try:
        return Decimal(parse_quantity(str(value)))
    except (ValueError, ArithmeticError):
        return value
