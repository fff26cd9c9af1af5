"""Studies of the council itself: comparing rules, attacking them, choosing seats and simulating them."""
