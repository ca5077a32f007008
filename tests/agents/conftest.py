def pytest_configure(config):
    config.addinivalue_line("markers", "real_agent: runs a real agent CLI against a stand-in for its API")
