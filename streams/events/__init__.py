"""Everything that can be written to the log. These models are the wire format's one definition."""
