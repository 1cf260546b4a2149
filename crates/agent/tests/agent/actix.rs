use crate::server::Server;
use crate::*;
use actix_web::test::{TestRequest, call_service, init_service};
use actix_web::{App, HttpResponse, web};

#[test]
fn requests_are_measured_until_their_body_ends() {
    let server = Server::up();
    let agent = quick_agent(&server.url()).0.start();
    let handler = async || {
        assert!(tidegate_agent::queue_time().unwrap() >= Duration::from_secs(4));
        HttpResponse::Ok().streaming(futures_util::stream::pending::<std::io::Result<web::Bytes>>())
    };
    let response = actix_web::rt::System::new().block_on(async {
        let app = init_service(App::new().route("/", web::get().to(handler)).wrap(agent.actix())).await;
        call_service(&app, TestRequest::get().insert_header(("X-Request-Start", waited(5000))).to_request()).await
    });
    let is_busy = |report: &tidegate_wire::compact::Report| report.web.as_ref().is_some_and(|web| web.busy_ms > 0);
    server.next("a report", |_| true);
    assert_eq!(server.next("the stream", is_busy).software.framework.unwrap(), "actix-web 4");
    drop(response);
    server.next("the end of the stream", |report| !is_busy(report));
    assert_eq!(server.requests(), 1);
}
