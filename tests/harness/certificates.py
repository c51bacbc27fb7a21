"""A scratch CA: a root, an intermediate, and certificates signed by that."""

import itertools
import ssl
import subprocess

from harness.basics import need

_NEW_KEY = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
_CA = "basicConstraints=critical,CA:true\nkeyUsage=critical,keyCertSign\n"


class Authority:
    def __init__(self, folder, intermediate_days=365):
        self._folder, self._numbers = folder, itertools.count()
        folder.mkdir(exist_ok=True)
        self.root = str(self._sign("root", None, 730, _CA))
        self._intermediate = self._sign("intermediate", "root", intermediate_days, _CA)

    def _sign(self, name, issuer, days, extensions, subject=None):
        (self._folder / "extensions").write_text(extensions)
        key = f"{name}.key"
        request = self._openssl("req", *_NEW_KEY, "-subj", f"/CN={subject or name}", "-keyout", key)
        signer = ["-CA", f"{issuer}.pem", "-CAkey", f"{issuer}.key"] if issuer else ["-key", key]
        options = ["-days", str(days), "-extfile", "extensions", "-out", f"{name}.pem"]
        self._openssl("x509", "-req", *signer, *options, stdin=request)
        return self._folder / f"{name}.pem"

    def _openssl(self, *arguments, stdin=b""):
        command = [need("openssl"), *arguments]
        options = {"cwd": self._folder, "capture_output": True, "check": True}
        return subprocess.run(command, input=stdin, **options).stdout

    def issue(self, days=90, names="IP:127.0.0.1,DNS:service.test"):
        """The paths of a chain and of its key. With 0 days, it ends at once."""
        name = f"leaf{next(self._numbers)}"
        chain = self._sign(name, "intermediate", days, f"subjectAltName={names}\n", "leaf")
        chain.write_text(chain.read_text() + self._intermediate.read_text())
        return str(chain), str(chain.with_suffix(".key"))

    def server(self, *, wants_a_client_certificate=False, **leaf):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*self.issue(**leaf))
        if wants_a_client_certificate:
            context.load_verify_locations(self.root)
            context.verify_mode = ssl.CERT_REQUIRED
        return context
