"""The engine, which folds records into snapshots, and the Faust app that runs it."""
