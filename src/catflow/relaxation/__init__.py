"""The batched relaxation engine, its optimisers and protocols."""
