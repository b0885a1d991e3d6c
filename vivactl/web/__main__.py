from vivactl.channel import serve
from vivactl.http import serve_http
from vivactl.web.app import application
from vivad.protocol.web import WEB

serve(WEB, lambda config, ready: serve_http(application(config), config.port, ready))
