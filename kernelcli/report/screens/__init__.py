"""Results for people: lines of text for a terminal. One file a command, and the parts that they share."""
