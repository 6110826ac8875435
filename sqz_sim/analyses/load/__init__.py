"""`load`: finds logs and stores, and reads them into tables."""
