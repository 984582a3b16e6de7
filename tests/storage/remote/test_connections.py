"""What travels over the connections to web servers and S3: TLS, proxies, signatures and long bodies."""

import random
import ssl
from urllib.parse import quote

import pytest

from parquet_vec.files.discovery import single_file
from parquet_vec.stats import ReadStats
from tests.support import thresholds
from tests.support.web_server import serving

DATA = random.Random(0).randbytes(4_000_000)
LONG = 3_000_000


def read(url, options=None, filesystem=None, size=LONG):
    return single_file(url, filesystem, options).open().read(7, size, ReadStats())


def as_s3(s3_server, web, **options):
    """The options that make s3fs take the web server for S3."""
    return s3_server.options | {"endpoint_url": web.url("")} | options


@pytest.fixture(scope="module")
def authority():
    return pytest.importorskip("trustme").CA()


@pytest.fixture
def secure_web(authority):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with serving(context) as server:
        yield server


@pytest.fixture(params=["http", "https", "s3", "s3 by https"])
def place(request, authority, tmp_path):
    """A server that has DATA, its URL, and the options that reach it."""
    is_secure = request.param.endswith("https")
    server = request.getfixturevalue("secure_web" if is_secure else "web")
    url = server.put("bucket/file", DATA)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    if request.param.startswith("http"):
        return (
            server,
            url,
            {"ssl": ssl.create_default_context(cafile=tmp_path / "ca.pem")} if is_secure else {},
        )
    client = {"region_name": "us-east-1", "verify": str(tmp_path / "ca.pem")}
    return (
        server,
        "s3://bucket/file",
        as_s3(request.getfixturevalue("s3_server"), server, client_kwargs=client),
    )


def test_long_bodies_follow_each_other_on_one_connection(place):
    server, url, options = place
    for size in (LONG, 200_000, 10, LONG):
        assert read(url, options, size=size) == DATA[7 : 7 + size]
    assert len(server.clients) == 1


def test_a_long_body_that_breaks_off_is_requested_again(place):
    server, url, options = place
    server.fault = iter(["hang up", None]).__next__
    assert read(url, options) == DATA[7 : 7 + LONG]


def test_a_long_body_that_stalls_is_requested_again(web):
    web.fault = iter(["stall", None]).__next__
    with thresholds.STALL_SECONDS.lowered_to(0.5):
        assert read(web.put("file", DATA)) == DATA[7 : 7 + LONG]


def test_an_unknown_certificate_is_refused_at_once(secure_web, waits):
    with pytest.raises(OSError, match="certificate"):
        read(secure_web.put("file", DATA))
    assert not waits


def test_every_request_goes_through_the_proxy(web, s3_server):
    with serving() as origin:
        web.files[origin.url("bucket/file")] = DATA  # a proxy is asked for the whole URL
        on_s3 = as_s3(s3_server, origin, config_kwargs={"proxies": {"http": web.url("")}})
        assert read("s3://bucket/file", on_s3) == DATA[7 : 7 + LONG]
        assert read(origin.url("bucket/file"), {"proxy": web.url("")}) == DATA[7 : 7 + LONG]
    assert not origin.requests


@pytest.mark.parametrize("fault", ["ignore range", "other range", "no answer", 400, 416, 500, 501])
def test_a_server_that_cannot_send_a_suffix_is_still_read(web, fault):
    web.suffix_fault = fault
    assert read(web.put("file", DATA), size=len(DATA) - 7) == DATA[7:]


def test_a_server_without_versions_is_read(web):
    web.tagged = []
    reader = single_file(web.put("file", DATA)).open()
    assert reader.read(0, len(DATA), ReadStats()) == DATA
    reader.check_unchanged()


@pytest.mark.parametrize("key", ["plain", "k=a b/ø+%20~&#*"])
def test_each_request_to_s3_is_signed_for_its_own_key_and_range(web, s3_server, key):
    from botocore.auth import S3SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.credentials import Credentials

    options = as_s3(s3_server, web, token="dummy-token", requester_pays=True)
    for name in ("first", key):
        web.put(f"bucket/{quote(name)}", DATA)
        assert read(f"s3://bucket/{name}", options, size=10) == DATA[7:17]
    signer = S3SigV4Auth(Credentials(options["key"], options["secret"]), "s3", "us-east-1")
    assert len(web.requests) == 4
    for sent, headers in zip(web.requests, web.headers, strict=True):
        fields = dict(field.split("=") for field in headers["Authorization"].partition(" ")[2].split(", "))
        signed = {name: headers[name] for name in fields["SignedHeaders"].split(";")}
        assert {"range", "x-amz-security-token", "x-amz-request-payer"} <= signed.keys()
        request = AWSRequest("GET", web.url(sent.path[1:]), signed)
        request.context["timestamp"] = headers["X-Amz-Date"]
        text = signer.string_to_sign(request, signer.canonical_request(request))
        assert fields["Signature"] == signer.signature(text, request)


def test_requests_to_s3_follow_a_bucket_that_has_moved_to_another_region(web, s3_server):
    web.put("bucket/file", DATA)
    reader = single_file("s3://bucket/file", None, as_s3(s3_server, web)).open()
    web.refusal_headers = {"x-amz-bucket-region": "eu-west-1"}
    web.fault = lambda: None if "/eu-west-1/" in web.headers[-1]["Authorization"] else 301
    assert reader.read(0, 10, ReadStats()) == DATA[:10]
    web.requests.clear()
    assert reader.read(10, 10, ReadStats()) == DATA[10:20]
    assert len(web.requests) == 1


def test_anonymous_requests_to_s3_are_not_signed(web, s3_server):
    web.put("bucket/file", DATA)
    assert read("s3://bucket/file", as_s3(s3_server, web, anon=True), size=10) == DATA[7:17]
    assert [headers["Authorization"] for headers in web.headers] == [None, None]


def test_botocore_builds_only_the_first_request_but_runs_its_hooks_on_all(web, s3_server):
    import s3fs

    web.put("bucket/file", DATA)
    filesystem = s3fs.S3FileSystem(**as_s3(s3_server, web))
    built = []
    events = filesystem.s3.meta.events
    events.register("before-call.s3", lambda **_: built.append(1))
    events.register("before-sign.s3", lambda request, **_: request.headers.add_header("Tenant", "a"))
    for _ in range(2):
        assert read("bucket/file", filesystem=filesystem, size=10) == DATA[7:17]
    assert len(built) == 1
    assert [headers.get_all("Tenant") for headers in web.headers] == [["a"]] * 4


def test_a_version_of_an_object_is_read_beside_the_latest(s3):
    s3.client.put_bucket_versioning(Bucket=s3.bucket, VersioningConfiguration={"Status": "Enabled"})
    old = s3.client.put_object(Bucket=s3.bucket, Key="file", Body=DATA[:1000])["VersionId"]
    url = s3.put("file", DATA[1000:2000])
    options = s3.options | {"version_aware": True}
    for _ in range(2):
        assert read(url, options, size=10) == DATA[1007:1017]
        assert read(f"{url}?versionId={old}", options, size=10) == DATA[7:17]
