"""What an instance's network sustains."""

import re

# Megabits a second that an instance can keep up, as opposed to burst to. From the EC2 instance type
# guide; for the fixed-performance families, the lowest among the current general ones.
BURSTABLE_MBPS = {"micro": 64, "small": 128, "medium": 256, "large": 512, "xlarge": 1024, "2xlarge": 2048}
FIXED_MBPS = {"medium": 390, "large": 750, "xlarge": 1250}


def network_mbps(instance_type: str) -> int:
    family, _, size = instance_type.partition(".")
    table = BURSTABLE_MBPS if re.match(r"t\d", family) else FIXED_MBPS
    multiple = re.match(r"(\d+)xlarge", size)
    return table.get(size) or table["xlarge"] * (int(multiple[1]) if multiple else 1)
