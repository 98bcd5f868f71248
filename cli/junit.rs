//! JUnit XML reports.
