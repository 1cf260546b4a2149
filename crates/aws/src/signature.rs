//! Signature Version 4.

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings};
use aws_sigv4::sign::v4::SigningParams;
use std::error::Error;
use std::time::SystemTime;

/// Signs the request's body and every header that it has.
pub fn sign(
    request: &mut http::Request<Vec<u8>>,
    credentials: &Credentials,
    (region, service): (&str, &str),
    time: SystemTime,
) -> Result<(), Box<dyn Error>> {
    // The signer panics on a key that cannot go in a header.
    for part in [credentials.access_key_id(), credentials.session_token().unwrap_or_default()] {
        http::HeaderValue::from_str(part)?;
    }
    let identity = credentials.clone().into();
    let params = SigningParams::builder().identity(&identity).region(region).name(service).time(time);
    let params = params.settings(SigningSettings::default()).build()?.into();
    let headers = request.headers().iter().filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
    let (method, body) = (request.method().as_str(), SignableBody::Bytes(request.body()));
    let signable = SignableRequest::new(method, request.uri().to_string(), headers, body)?;
    let (instructions, _) = aws_sigv4::http_request::sign(signable, &params)?.into_parts();
    instructions.apply_to_request_http1x(request);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::{Duration, UNIX_EPOCH};

    /// The `post-vanilla` and `get-vanilla` cases of AWS's signing test suite.
    #[test]
    fn signatures_match_the_published_vectors() {
        let credentials = Credentials::new("AKIDEXAMPLE", "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY", None, None, "");
        for (method, signature) in [
            ("POST", "5da7c1a2acd57cee7505fc6676e4e544621c30862966e37dddb68e92efbe5d6b"),
            ("GET", "5fa00fa31553b73ebf1942676e86291e8372ff2a2260956d9b8aae1d763fbf31"),
        ] {
            let request = http::Request::builder().method(method).uri("https://example.amazonaws.com/");
            let mut request = request.body(Vec::new()).unwrap();
            let time = UNIX_EPOCH + Duration::from_secs(1_440_938_160);
            sign(&mut request, &credentials, ("us-east-1", "service"), time).unwrap();
            let scope = "Credential=AKIDEXAMPLE/20150830/us-east-1/service/aws4_request";
            let expected = format!("AWS4-HMAC-SHA256 {scope}, SignedHeaders=host;x-amz-date, Signature={signature}");
            assert_eq!(request.headers()["authorization"], expected);
        }
    }
}
