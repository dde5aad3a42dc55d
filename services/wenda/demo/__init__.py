"""`wenda demo` and `wenda up --demo`: the three flows, on an online school's FAQ and a maths bank."""
