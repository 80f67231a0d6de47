"""What `wiretag export` does with each message, and the kinds of file that it writes."""
