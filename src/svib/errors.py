"""The one error that users are meant to see."""


class UserError(Exception):
    """Bad input. The message is one line that names the cause and the cure."""


def first_line(error: BaseException) -> str:
    """Another library's error, short enough to quote inside one of ours."""
    lines = (line.strip() for line in str(error).splitlines())
    return next((line for line in lines if line.strip("*")), type(error).__name__)
