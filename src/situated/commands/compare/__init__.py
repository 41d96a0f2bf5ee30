"""`compare`: two arms, many arms, classes of arms, or two scans."""
