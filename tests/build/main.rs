//! Building, bundles and the caches.

#[path = "../support/mod.rs"]
mod support;

mod ahead;
mod bundles;
mod disk;
mod dpcpp_cache;
mod fixture;
mod launches;
mod maintenance;
mod routes;
