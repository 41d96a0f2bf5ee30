"""What concerns evidence from earlier releases, some of whose rules have since been corrected."""
