"""`margin`: how far one or two of the stack's numbers can go before a requirement stops passing."""
