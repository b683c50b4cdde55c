"""`opgnode models list`."""

import json
from dataclasses import asdict

from opgnode.cli import options
from opgnode.cli.terminal import say


def list_models(as_json: options.Json = False, data_dir: options.DataDir = None, config: options.Config = None) -> None:
    """List the models of these settings and those that the node used before, with their cards and days of use."""
    from opgnode.tools.model_inventory import model_inventory

    models = model_inventory(options.open_node(config, data_dir, reads_only=True))
    if as_json:
        print(json.dumps([asdict(model) for model in models], default=str))
        return
    for model in models:
        say(f"{model.name}: {model.use}")
        facts = {
            "SHA-256": model.sha256,
            "Used": f"{model.first_used} to {model.last_used}" if model.first_used else "not yet",
            "Classes": ", ".join(model.classes),
            "Terms": model.terms,
            "Limits": " ".join(model.limits),
        }
        for subject, fact in facts.items():
            if fact:
                say(f"  {subject}: {fact}")
