"""A module or a package for each public function."""
