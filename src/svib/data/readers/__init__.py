"""Reading the user's data, in whichever form it comes. `forms.py` picks the reader."""
