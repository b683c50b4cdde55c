"""The three stages of a job, `detect`, `report` and `seal`, and the runner that claims jobs for them."""
