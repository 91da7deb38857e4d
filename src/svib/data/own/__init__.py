"""The user's own data, in whichever form it comes. `forms.py` picks the reader."""
