"""Which consumers are running, and what they read, by their own announcements."""
