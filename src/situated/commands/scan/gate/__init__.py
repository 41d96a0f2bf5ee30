"""`scan --against`: the gate that holds a new controller to an old scan."""
