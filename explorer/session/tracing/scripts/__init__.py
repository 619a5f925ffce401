"""These run in the worker, one a tool. Each defines `trace(model, settings, **options)`."""
