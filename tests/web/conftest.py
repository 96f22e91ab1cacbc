from crowd.conftest import bench, let_pass, mturk, open_page, pool

__all__ = ["bench", "let_pass", "mturk", "open_page", "pool"]
