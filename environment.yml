# A workstation with an NVIDIA GPU and a driver for CUDA 13. From this folder:
#   conda env create --file environment.yml
name: visfa-gpu
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - anywidget>=0.11
  - array-api-compat>=1.12
  - bokeh>=3.9,<3.10
  - dask-core>=2025.1
  - datashader>=0.19
  - distributed>=2025.1
  - filelock>=3.16
  - fsspec>=2025.2
  - google-crc32c>=1.7.1
  - h5netcdf>=1.6
  - h5py>=3.12.1
  - holoviews>=1.23
  - ipykernel>=7.4
  - ipywidgets>=8.1
  - jinja2>=3.1
  - jupyter_server>=2.21
  - jupyterlab>=4.4
  - llvmlite>=0.46
  - matplotlib-base>=3.10
  - networkx>=3.4
  - numba>=0.64,<0.65  # cuML's limit
  - numcodecs>=0.14
  - numpy>=2.2
  - pandas>=3.0,<3.1  # cuDF's limit
  - platformdirs>=4
  - pooch>=1.8
  - pyarrow>=19
  - python-dateutil>=2.9
  - rich>=13
  - safetensors>=0.5
  - scikit-learn>=1.7.2
  - scipy>=1.15
  - threadpoolctl>=3.5
  - tornado>=6.5.7
  - tqdm>=4.66
  - traitlets>=5.14
  - typer>=0.16
  - voila>=0.5.11,<0.6
  - xarray>=2025.10
  - zarr>=3.1.6
  - pip:
      # cuML is not on conda-forge. Its wheels bring the CUDA libraries, which CuPy and PyTorch then share.
      - cuml-cu13>=26.10
      - cupy-cuda13x>=14.2
      - torch>=2.13,<2.14
      # conda-forge's build is older.
      - python-calamine>=0.12
      - .
