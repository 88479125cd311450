"""What comes in and what goes out: tables, reports and pictures."""
