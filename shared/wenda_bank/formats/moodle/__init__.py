"""The Moodle question formats: Moodle XML, GIFT and Aiken."""
