"""Results for programs: JSON documents and CSV rows. One file a command, and the parts that they share."""
