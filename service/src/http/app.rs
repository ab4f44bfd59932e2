//! What the routes share.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use super::access::Access;
use crate::error::Result;
use crate::limits::MAX_LAMBDA_BODY_BYTES;
use crate::names::UploadId;
use crate::service::Service;

pub(super) struct App {
    pub service: Arc<Service>,
    pub access: Access,
    pub on_upload: Box<dyn Fn(UploadId) + Send + Sync>,
    /// When the store was last asked, and whether it answered.
    pub last_health: Mutex<Option<(Instant, bool)>>,
}

impl App {
    pub fn max_direct_upload_bytes(&self) -> u64 {
        let most = self.service.memory.largest_profile();
        if self.service.settings.presign { most.min(MAX_LAMBDA_BODY_BYTES) } else { most }
    }
}

pub(super) async fn blocking<T: Send + 'static>(
    job: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(job).await.map_err(anyhow::Error::from)?
}
