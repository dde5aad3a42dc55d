"""Pages for teachers: banks, items, exams and results."""
