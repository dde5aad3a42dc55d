"""Finds the questions in the lines of an exam paper, whether they come from Word, PDF or plain text.

1. `features` describes each line without deciding what it is.
2. `decoder` labels all lines at once, choosing the most consistent reading of the document.
3. `segmenter` groups the labeled lines into questions and key entries, and `key_alignment` pairs them.
4. `question_parser` parses each question, and `verification` decides whether it is a draft.
"""
