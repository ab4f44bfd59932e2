//! Answers the events of the Function URL.

use axum::Router;
use lambda_http::{Adapter, Service};
use lambda_runtime::{Error, LambdaEvent, service_fn};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::Value;

/// What may not stand in a URL's query, beside all that is not ASCII.
const UNFIT: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'<').add(b'>').add(b'`');

pub async fn run(router: Router) -> Result<(), Error> {
    let answer = async |LambdaEvent { mut payload, context }: LambdaEvent<Value>| {
        // A Function URL may pass on a `+` as a space, at which `lambda_http` would panic.
        if let Some(Value::String(query)) = payload.get_mut("rawQueryString") {
            *query = utf8_percent_encode(query, UNFIT).to_string();
        }
        let event = LambdaEvent::new(serde_json::from_value(payload)?, context);
        Ok::<_, Error>(Adapter::from(router.clone()).call(event).await?)
    };
    lambda_runtime::run(service_fn(answer)).await
}
