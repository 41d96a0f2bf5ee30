"""`margin`: how far one or two of the stack's parameters can go before a requirement stops passing."""
