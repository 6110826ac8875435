import pytest

from sqz_sim.core.serving import Serving, variant_of


@pytest.mark.parametrize(
    ("logged", "host"),
    [
        ("github-copilot", "github-copilot"),
        ("Google AI Studio", "google"),
        ("amazon-bedrock", "aws"),
        ("lmstudio", "local"),
        ("https://me:key@acme-prod.openai.azure.com/openai/deployments/secret?key=1", "azure"),
        ("http://localhost:11434/v1", "local"),
        ("http://localhost:4000/v1", ""),
        ("https://llm.acme.example/api.z.ai", ""),
        ("acme-internal", ""),
        ("ollama-cloud", "ollama-cloud"),
    ],
)
def test_only_a_public_name_of_the_host_is_kept(logged, host):
    assert variant_of(logged) == (host and f"host={host}")


def test_any_tier_is_passed_on_but_the_standard_one():
    assert variant_of(tier="default", speed="standard", region="not_available") == ""
    assert Serving.of(variant_of("openai", "Turbo", "fast", "us")) == ("openai", "turbo", "fast", "us", "")
    assert Serving.of(variant_of(tier="/home/me,host=local")) == ("", "unknown", "", "", "")
    assert Serving.of("processing=batch").service_tier == "batch"
