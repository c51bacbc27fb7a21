"""Deliver each event as a mail to a local Maildir."""

import email.utils
import mailbox
from dataclasses import dataclass
from email.message import EmailMessage
from pathlib import Path

import healthkit


@dataclass
class Options:
    path: Path
    """The Maildir. It is created if its parent folder exists."""


@healthkit.hookimpl
def healthkit_send_message(options: Options, message: healthkit.Message) -> None:
    mail = EmailMessage()
    mail["From"] = "healthkit <healthkit@localhost>"
    mail["Date"] = email.utils.formatdate(localtime=True)
    mail["Subject"] = message.title
    mail.set_content(message.text)
    try:
        mailbox.Maildir(options.path).add(mail)
    except OSError as error:
        # A Maildir takes a mail whole or not at all, so this is a refusal, not a lost reply.
        raise healthkit.Undelivered(f"cannot write to {options.path}: {error.strerror}") from error
