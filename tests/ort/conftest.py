import onnxruntime
import pytest
import tandem.ort


@pytest.fixture
def session():
    """Opens a model with the provider. Unless `shared`, no node may fall to ONNX Runtime."""

    def open_session(model, shared=False, profile=None, **options):
        settings = onnxruntime.SessionOptions()
        settings.log_severity_level = 3
        settings.add_session_config_entry("session.disable_cpu_ep_fallback", str(int(not shared)))
        if profile:
            settings.enable_profiling, settings.profile_file_prefix = True, str(profile)
        source = model.SerializeToString() if hasattr(model, "graph") else model
        providers = [(tandem.ort.register(), {"device": "cpu", **options})]
        # Python's own retry on ONNX Runtime's provider would make any test pass.
        return onnxruntime.InferenceSession(source, settings, providers, enable_fallback=0)

    return open_session
