"""`python -m svib`, for a checkout that is not installed."""

from svib.cli.main import main

if __name__ == "__main__":
    main()
