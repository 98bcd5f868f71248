//! Runs driver work in a child process, which can be ended and may crash.
