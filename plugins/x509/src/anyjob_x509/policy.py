"""Globus's signing policies, which say for which names an authority may vouch. An entry has three lines:

access_id_CA   X509    '/O=Example/CN=Authority'
pos_rights     globus  CA:sign
cond_subjects  globus  '"/O=Example/*" "/DC=org/DC=example/*"'
"""

import re
import shlex

from cryptography import x509

# Where OpenSSL has a short name and RFC 4514 has none.
_SHORT_NAMES = {
    x509.NameOID.EMAIL_ADDRESS: "emailAddress",
    x509.NameOID.POSTAL_CODE: "postalCode",
    x509.NameOID.SERIAL_NUMBER: "serialNumber",
}


def permits(policy: str, authority: x509.Name, subject: x509.Name) -> bool:
    """Raises `ValueError` for text that is no policy."""
    words = shlex.split(policy, comments=True)
    applies, rights, verdicts = False, "", set()
    for keyword, value in zip(words[::3], words[2::3], strict=True):
        if keyword == "access_id_CA":
            applies, rights = _matches(value, authority), ""
        elif keyword in ("pos_rights", "neg_rights") and value == "CA:sign":
            rights = keyword
        elif keyword == "cond_subjects" and applies:
            patterns = re.findall('"([^"]*)"', value) or [value]
            verdicts |= {rights for pattern in patterns if _matches(pattern, subject)}
    return verdicts == {"pos_rights"}


def _matches(pattern: str, name: x509.Name) -> bool:
    pattern = re.sub("/(?:E|Email)=", "/emailAddress=", pattern, flags=re.IGNORECASE)
    return bool(re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), _on_one_line(name), re.IGNORECASE))


def _on_one_line(name: x509.Name) -> str:
    """As OpenSSL writes it, with each byte that is not printable ASCII as an escape."""
    text = "".join(f"/{_SHORT_NAMES.get(part.oid, part.rfc4514_attribute_name)}={part.value!s}" for part in name)
    return "".join(chr(byte) if 32 <= byte < 127 else f"\\x{byte:02X}" for byte in text.encode())
