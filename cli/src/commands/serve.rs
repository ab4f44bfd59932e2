use std::net::TcpListener;

use anyhow::{Context, Result};
use profmill_service::http::{Access, AccessArgs, Reach};
use profmill_service::{Service, Settings, SettingsArgs, server, store};
use profmill_viewer::Host;

use crate::args::remote::DEFAULT_ADDRESS;
use crate::io::messages;

#[derive(clap::Args)]
pub struct Args {
    /// A folder, or s3://BUCKET/PREFIX; a new one must be empty
    #[arg(long, value_name = "PLACE", env = "PROFMILL_STORE", default_value = "profmill-store")]
    store: String,

    /// Any address but loopback needs a token; port 0 takes a free one
    #[arg(long, value_name = "ADDRESS:PORT", env = "PROFMILL_LISTEN", default_value = DEFAULT_ADDRESS)]
    listen: String,

    #[command(flatten)]
    settings: SettingsArgs,

    #[command(flatten)]
    access: AccessArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let listener = TcpListener::bind(&self.listen)
            .with_context(|| format!("cannot listen on {}", self.listen))?;
        let address = listener.local_addr()?;
        let reach =
            if address.ip().is_loopback() { Reach::ThisMachine } else { Reach::OtherMachines };
        let access = Access::new(self.access, reach)?;
        let settings = self.settings.apply(Settings::default());
        let open = || -> Result<Service> {
            let service = Service::new(store::open(&self.store)?, settings);
            service.start()?;
            Ok(service)
        };
        let service = open().with_context(|| format!("cannot use {} as the store", self.store))?;
        messages::status(format_args!("serving {} at http://{address}", self.store));
        server::run(listener, service, access, profmill_viewer::router("/", Host::service(None)))
    }
}
