"""Users' classes as events. Formats know only dicts; this turns those into instances and back."""
