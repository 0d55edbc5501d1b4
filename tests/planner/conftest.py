from tests.support.stepping import api, stepper

__all__ = ["api", "stepper"]
