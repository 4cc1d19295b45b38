//! A language server for rule files.

mod completion;
mod cursor;
mod declarations;
mod hover;
mod positions;
mod transport;
mod workspace;

use std::path::PathBuf;

use lsp_server::{Connection, ErrorCode, Message, Notification, Request, Response};
use lsp_types::notification::{self as notifications, Notification as _};
use lsp_types::request::{self, Request as _};
use lsp_types::{
    CompletionOptions, DocumentSymbolResponse, GotoDefinitionResponse, OneOf, ServerCapabilities,
    TextDocumentSyncKind, TextDocumentSyncOptions, TextEdit, Uri,
};

use self::workspace::Workspace;
use crate::Error;
use crate::diagnostic::Diagnostic;
use crate::dsl::format;

/// Serves an editor on standard input and output, until it sends `exit`.
///
/// The rule files under `rule_directories` are checked together. As the protocol requires, an exit without
/// a `shutdown` request is an error.
pub fn serve_language_server(rule_directories: &[PathBuf]) -> Result<(), Error> {
    transport::with_stdio_connection(|connection| serve(connection, Workspace::new(rule_directories)))
        .map_err(|error| Diagnostic::error(format!("the language server stopped: {error}")).into())
}

fn get_capabilities() -> ServerCapabilities {
    let sync = TextDocumentSyncOptions {
        open_close: Some(true),
        change: Some(TextDocumentSyncKind::FULL),
        save: Some(true.into()),
        ..TextDocumentSyncOptions::default()
    };
    let trigger_characters = Some(["?", ".", ":"].map(str::to_owned).into());
    ServerCapabilities {
        text_document_sync: Some(sync.into()),
        completion_provider: Some(CompletionOptions { trigger_characters, ..CompletionOptions::default() }),
        hover_provider: Some(true.into()),
        definition_provider: Some(OneOf::Left(true)),
        document_symbol_provider: Some(OneOf::Left(true)),
        document_formatting_provider: Some(OneOf::Left(true)),
        ..ServerCapabilities::default()
    }
}

fn serve(connection: &Connection, mut workspace: Workspace) -> Result<(), Box<dyn std::error::Error>> {
    connection.initialize(serde_json::to_value(get_capabilities())?)?;
    let mut is_stale = false;
    for message in &connection.receiver {
        match message {
            Message::Request(request) if connection.handle_shutdown(&request)? => return Ok(()),
            Message::Request(request) => {
                connection.sender.send(handle_request(&workspace, request).into())?
            }
            Message::Notification(notification) if notification.method == notifications::Exit::METHOD => {
                break;
            }
            Message::Notification(notification) => {
                is_stale |= handle_notification(&mut workspace, notification).is_some()
            }
            Message::Response(_) => {}
        }
        // While changes are queued, diagnostics would be out of date.
        if connection.receiver.is_empty() && std::mem::take(&mut is_stale) {
            for diagnostics in workspace.diagnose() {
                connection.sender.send(
                    Notification::new(notifications::PublishDiagnostics::METHOD.to_owned(), diagnostics)
                        .into(),
                )?;
            }
        }
    }
    Err("the client exited without a `shutdown` request".into())
}

/// Applies a notification. `None` if it changes nothing, or cannot be read.
fn handle_notification(workspace: &mut Workspace, notification: Notification) -> Option<()> {
    fn extract_params<N: notifications::Notification>(notification: Notification) -> Option<N::Params> {
        notification.extract(N::METHOD).ok()
    }
    match notification.method.as_str() {
        notifications::DidOpenTextDocument::METHOD => {
            let document = extract_params::<notifications::DidOpenTextDocument>(notification)?.text_document;
            workspace.set(document.uri, document.text);
        }
        notifications::DidChangeTextDocument::METHOD => {
            let mut change = extract_params::<notifications::DidChangeTextDocument>(notification)?;
            workspace.set(change.text_document.uri, change.content_changes.pop()?.text);
        }
        notifications::DidCloseTextDocument::METHOD => workspace
            .close(&extract_params::<notifications::DidCloseTextDocument>(notification)?.text_document.uri),
        notifications::DidSaveTextDocument::METHOD | notifications::DidChangeWatchedFiles::METHOD => {}
        _ => return None,
    }
    Some(())
}

fn handle_request(workspace: &Workspace, request: Request) -> Response {
    fn respond<R: request::Request>(
        request: Request,
        handler: impl FnOnce(R::Params) -> R::Result,
    ) -> Response {
        match serde_json::from_value(request.params) {
            Ok(params) => Response::new_ok(request.id, handler(params)),
            Err(error) => Response::new_err(request.id, ErrorCode::InvalidParams as i32, error.to_string()),
        }
    }
    match request.method.as_str() {
        request::Completion::METHOD => respond::<request::Completion>(request, |params| {
            Some(completion::complete(&workspace.cursor(&params.text_document_position)?).into())
        }),
        request::HoverRequest::METHOD => respond::<request::HoverRequest>(request, |params| {
            hover::describe_name(&workspace.cursor(&params.text_document_position_params)?)
        }),
        request::GotoDefinition::METHOD => respond::<request::GotoDefinition>(request, |params| {
            let place = workspace.cursor(&params.text_document_position_params)?.definition()?;
            Some(GotoDefinitionResponse::Scalar(workspace.location(&place.source, place.span.range())?))
        }),
        request::DocumentSymbolRequest::METHOD => {
            respond::<request::DocumentSymbolRequest>(request, |params| {
                Some(DocumentSymbolResponse::Nested(declarations::list_symbols(
                    workspace.document(&params.text_document.uri)?,
                )))
            })
        }
        request::Formatting::METHOD => respond::<request::Formatting>(request, |params| {
            format_document(workspace, &params.text_document.uri)
        }),
        other => Response::new_err(
            request.id,
            ErrorCode::MethodNotFound as i32,
            format!("`{other}` is not supported"),
        ),
    }
}

/// A file with syntax errors is left alone; its diagnostics say why.
fn format_document(workspace: &Workspace, uri: &Uri) -> Option<Vec<TextEdit>> {
    let source = workspace.document(uri)?;
    let text = format(source).ok()?;
    let whole = positions::Positions::new(&source.text).range(0..source.text.len());
    Some(Vec::from_iter((text != source.text).then(|| TextEdit::new(whole, text))))
}
