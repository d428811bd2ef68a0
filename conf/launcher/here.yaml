executor: null  # In this process.
