//! Middleware and reporter that tell tidegate how long requests and jobs wait.
