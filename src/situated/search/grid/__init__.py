"""The search of `margin`, which begins with a grid of values across the whole range, on the study's own seeds.

The grid finds islands and draws maps, since it does not assume that more is worse. Along one path it then feeds a
`LineSearch`, which narrows and proves the edges as a scan's does.
"""
